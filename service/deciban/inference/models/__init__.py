"""What a user declares: models, presets, and which of them are served."""
