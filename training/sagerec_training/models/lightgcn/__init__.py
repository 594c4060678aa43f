"""LightGCN and NGCF, which recommend for a known user."""
