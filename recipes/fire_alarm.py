"""People are leaving the building. Has someone tampered with the fire alarm?"""

import bayeswork as bw

bw.use_utf8()

example = bw.example("fire-alarm")

print(__doc__, end="\n\n")
net = example.network
print(net.explain("Tampering", given={"Leaving": "yes"}, order=["Smoke", "Fire", "Leaving", "Alarm"]), end="\n\n")

print("Smoke points to a fire, which explains the alarm away:")
for question in ("P(Tampering=yes)", "P(Tampering=yes | Alarm=yes)", "P(Tampering=yes | Alarm=yes, Smoke=yes)"):
    print(f"  {question} = {net.ask(question):.4f}")
print("The lecture's tables are lost, so these are from Poole and Mackworth's textbook.")

questions = {
    "People are leaving. How likely is tampering?": "t1-given-leaving",
    "How likely is no tampering, with no evidence?": "not-tampering",
    "Does the alarm make tampering more likely?": "alarm-raises-tampering",
    "Does smoke then make it less likely?": "smoke-lowers-tampering",
    "Is it still more likely than at first?": "tampering-stays-above-prior",
}
print(example.compare(questions, models={"default": "textbook's tables"}))
