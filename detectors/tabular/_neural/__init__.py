"""Small dense networks: trained with torch, then scored with NumPy, which is quicker to call."""
