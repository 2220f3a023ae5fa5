"""Does it matter in which order the variables are added to a network?"""

import bayeswork as bw

bw.use_utf8()

print(__doc__)
for name, order in {
    "burglary": ["MaryCalls", "JohnCalls", "Alarm", "Burglary", "Earthquake"],
    "aches": ["Aches", "Cold", "Flu", "Malaria"],
}.items():
    causal = bw.example(name).network
    backwards = causal.reorder(order)
    print(f"\nThe {name} network, built from effects to causes:")
    for place, variable in enumerate(order):
        kept = backwards.parents(variable)
        dropped = [earlier for earlier in order[:place] if earlier not in kept]
        print(f"  {variable} needs {', '.join(kept) or 'nothing'}, and can drop {', '.join(dropped) or 'nothing'}")
    gap = (causal.query(order) - backwards.query(order)).abs().max()
    print(f"  {backwards.n_parameters} parameters against {causal.n_parameters} with causes first.")
    print(f"  The two joints differ by at most {gap:.12f}.")

burglary = {
    "How many numbers does the burglary network need?": "parameters",
    "How many, built backwards?": "reorder-parameters",
}
aches = {
    "How many numbers does the aches network need?": {"ask": "parameters", "note": "taken as binary"},
    "How many, built backwards?": {"ask": "parameters", "model": "reordered", "note": "taken as binary"},
}
orders = {"default": "causes first", "reordered": "effects first"}
print(bw.example("burglary").compare(burglary, orders) + bw.example("aches").compare(aches, orders))
