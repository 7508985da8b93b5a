# About four minutes on two CPU cores with bf16. Every value is the schema's own default.
