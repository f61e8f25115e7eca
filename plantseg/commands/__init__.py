"""The commands as functions. They know the engine interface, and no engine by name."""
