"""The field task's labels: their files, their objects, and generated ones."""
