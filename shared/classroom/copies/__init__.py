"""A copy of the course: finding it, making it, updating it and handing it out."""
