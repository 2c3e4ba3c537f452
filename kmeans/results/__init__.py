"""What a fit leaves behind: the model, its HDF5 file, its picture, and tables of labels."""
