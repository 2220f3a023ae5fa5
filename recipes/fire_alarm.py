"""People are leaving the building. Has someone tampered with the fire alarm?"""

import bayeswork as bw

example = bw.example("fire-alarm")

print(__doc__, end="\n\n")
net = example.network
print(net.explain("Tampering", given={"Leaving": "yes"}, order=["Smoke", "Fire", "Leaving", "Alarm"]), end="\n\n")

print("Smoke points to a fire, which explains the alarm away:")
for question in ("P(Tampering=yes)", "P(Tampering=yes | Alarm=yes)", "P(Tampering=yes | Alarm=yes, Smoke=yes)"):
    print(f"  {question} = {net.ask(question):.4f}")
print(example.check())
