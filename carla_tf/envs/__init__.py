"""The gridworld, its contexts, and adapters for other environments."""
