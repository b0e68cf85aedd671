"""What a fitted direction is good for: steering along it, and its transfer to other items."""
