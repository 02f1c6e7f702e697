"""Records a workload's kernel calls and replays them on the original and the rewrite.

The modules at this level run in kfix's process and use only the standard library. Those in
`child/` run in the user's interpreter, from a copy of this package under another name, so every
import within the package is relative.
"""
