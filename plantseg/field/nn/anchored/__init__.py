"""The small network whose queries start at the peaks of a centre heatmap."""
