"""Reading logs from files, and writing files safely."""
