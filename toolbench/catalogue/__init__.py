"""Finding the tools that do the same job: embeddings, clusters and the files of stages 1 and 2."""
