"""The car will not start. Is it the battery or the plugs, and what should you try next?"""

import bayeswork as bw

example = bw.example("car")

print(__doc__, end="\n\n")
net = example.network
findings = {"Starts": "no"}
print(net.explain("Battery", findings), end="\n\n")
print(f"The plugs are bad with probability {net.probability({'Plugs': 'bad'}, findings):.2f}.", end="\n\n")

print("Bits of information about the battery that each further look would give:")
print(net.next_test("Battery", findings).round(3).to_string(), end="\n\n")

findings["Headlights"] = "off"
print("The headlights stay off. Now:")
print(net.marginals(findings).loc[["Battery", "Plugs"]].round(3).to_string(), end="\n\n")
print("The belief about the battery without each finding:")
print(net.influence("Battery", findings).round(3))
print(example.check())
