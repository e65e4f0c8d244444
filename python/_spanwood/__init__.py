"""Internal to Spanwood: what the command needs, which cannot wait for scikit-learn's import."""
