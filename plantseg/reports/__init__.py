"""What a run leaves for people and scripts to read: JSON, CSV and plots."""
