"""Array primitives that all jobs share: CSR matrices, string tables, disk arrays and the external sort."""
