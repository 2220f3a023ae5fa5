"""Most female pandas are clean and most males are not. You see a clean one: is it male?"""

import bayeswork as bw

example = bw.example("zoo-pandas")

print(__doc__, end="\n\n")
print(example.network.explain("Sex", given={"Clean": "yes"}, method="bayes"))
print(example.check())
