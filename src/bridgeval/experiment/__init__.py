"""The simulation study of Miao, Qi and Zhang (2022), with two more methods."""
