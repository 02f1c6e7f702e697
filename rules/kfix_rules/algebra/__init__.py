"""Rules that take small linear algebra from BLAS and LAPACK. All of them round differently."""
