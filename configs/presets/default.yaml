# About four minutes of training on the machine at hand. Every value is the schema's own default.
