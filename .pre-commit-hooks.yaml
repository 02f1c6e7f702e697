- id: kfix
  name: kfix
  description: Rewrite Numba kernels to run faster, with the same results.
  entry: kfix --write --force-exclude
  language: python
  types_or: [python, jupyter]

- id: kfix-check
  name: kfix (check)
  description: Fail if a Numba kernel could be rewritten to run faster.
  entry: kfix --check --force-exclude
  language: python
  types_or: [python, jupyter]
