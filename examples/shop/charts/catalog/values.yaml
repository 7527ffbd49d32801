currency: USD
departments: [charts, compasses, rope]
