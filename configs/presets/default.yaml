# The largest budget that fits in five minutes on the machine at hand. Every value is the schema's own default.
