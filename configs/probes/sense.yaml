# Does the model use context? In each probe the first context suits the first continuation, so a model that
# reads its context has higher log-odds in the first row than in the second.
probes:
  - name: bank
    contexts:
      - We rowed up the river and sat on the bank, looking at the
      - We took our savings to the bank and asked them to count the
    continuations: [water, money]
  - name: spring
    contexts:
      - The snow melts when winter ends, and with the spring come the
      - We were thirsty, and from the spring in the rock we drank the
    continuations: [first flowers, cold water]
  - name: court
    contexts:
      - The lawyers brought the case to court, where it was heard by the
      - The princes rode to the castle, and at court they bowed to the
    continuations: [judge, king]
  - name: interest
    contexts:
      - The loan must be repaid, with interest of five
      - The children listened to the tale with interest for five
    continuations: [per cent, hours]
  - name: arms
    contexts:
      - The soldiers marched to the fort and took up arms against the
      - The mother bent over the cradle and held in her arms the
    continuations: [enemy, child]
