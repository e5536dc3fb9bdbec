"""The benchmark's models: `catalog` lists them, and `store` makes each one on first use."""
