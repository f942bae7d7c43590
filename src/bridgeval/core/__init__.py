"""What every other folder stands on: errors, arrays, threads, devices, shards and safe writing."""
