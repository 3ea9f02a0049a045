"""`study`: arms and seeds from one file, on equal terms."""
