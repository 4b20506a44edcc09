"""Turn texts, images and sound into vectors."""
