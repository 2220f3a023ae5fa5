"""John calls to say that your alarm is ringing, but Mary does not. Is there a burglar?"""

import bayeswork as bw

example = bw.example("burglary")

print(__doc__, end="\n\n")
net = example.network
print(net.explain("Burglary", given={"JohnCalls": "yes", "MaryCalls": "no"}), end="\n\n")

print("The same, as it goes on the board:", end="\n\n")
print(net.explain("Burglary", given={"JohnCalls": "yes", "MaryCalls": "no"}, brief=True), end="\n\n")

print("An earthquake explains the alarm away:")
for question in ("P(Burglary=yes | Alarm=yes)", "P(Burglary=yes | Alarm=yes, Earthquake=yes)"):
    print(f"  {question} = {net.ask(question):.4f}")
print(example.check())
