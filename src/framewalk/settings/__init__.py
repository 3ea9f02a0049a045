"""Validated settings: their base class, YAML with overrides, and the plug-ins that they name."""
