"""The published methods. docs/methods.md states each choice that the papers leave open."""
