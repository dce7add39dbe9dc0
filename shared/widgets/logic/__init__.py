"""What the widgets do, apart from how they look. Nothing here imports ipywidgets."""
