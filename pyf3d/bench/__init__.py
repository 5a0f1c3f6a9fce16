"""What `pyf3d bench` measures. None of it is public."""
