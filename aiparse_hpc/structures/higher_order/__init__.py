"""Dependency trees under sibling and grandparent scores. Start with `automata`."""
