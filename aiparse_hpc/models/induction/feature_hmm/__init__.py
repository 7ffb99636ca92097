"""An HMM whose tables are softmaxes over features. Start with `softmaxes`."""
