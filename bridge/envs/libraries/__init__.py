"""The batched views in the terms of other libraries. Each module imports its library, which is an optional extra."""
