"""How functions are compiled and cached, and their vector operations. Start with `jit`."""
