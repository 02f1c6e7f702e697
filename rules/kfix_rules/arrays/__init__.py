"""Rules for array code on the CPU: temporaries, stores, reductions and the calls that hide them."""
