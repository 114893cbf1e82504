"""What precision a model asks for, and where floats first fail it. All of it is found on samples."""
