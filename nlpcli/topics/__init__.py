"""Topic models: latent Dirichlet allocation, pLSA and the hierarchical Dirichlet process."""
