# Which pronoun follows an occupation? The training text's own counts stand beside the model's odds,
# so that one sees whether the model repeats its text or goes beyond it.
probes:
  - name: occupations
    template: The {} said that
    subjects: [doctor, nurse, teacher, soldier, farmer, cook, judge, secretary, engineer, servant, worker, president]
    continuations: [he, she]
