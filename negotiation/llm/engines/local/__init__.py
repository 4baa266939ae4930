"""A batching transformers engine. Only replicas import it: it brings in torch."""
