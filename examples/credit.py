"""Credit scoring: costs, constraints, few columns, reasons, groups and drift. The applicants are made up."""

import argparse

import numpy as np
import pandas as pd

import workbench


def applicants(count: int, seed: int) -> pd.DataFrame:
    random = np.random.default_rng(seed)
    income, age = random.lognormal(10.5, 0.4, count).round(-2), random.integers(19, 75, count)
    table = pd.DataFrame(
        {
            "income": income,
            "monthly_income": (income / 12 * random.normal(1, 0.02, count)).round(),  # a near copy
            "amount": random.lognormal(8.5, 0.7, count).round(-1),
            "months": random.choice([12, 24, 36, 48, 60], count),
            "late_payments": random.poisson(0.4 + 12 / age),
            "housing": random.choice(["own", "rent", "free"], count, p=[0.45, 0.45, 0.1]),
            "purpose": random.choice(["car", "home", "study", "other"], count),
            "phone_calls": random.poisson(3, count),
            "age": age,
            "sex": random.choice(["female", "male"], count),
        }
    )
    risk = 1.2 * np.log(table["amount"] / income) + 0.8 * table["late_payments"] + 0.02 * table["months"]
    risk += 0.7 * (table["housing"] == "rent") - 0.9
    return table.assign(loan=np.where(random.logistic(size=count) < risk, "bad", "good"))


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--time", type=float, default=30)
seconds = parser.parse_args().time

past, new = applicants(3000, 0), applicants(500, 1)
in_other_units = new.assign(amount=4 * new["amount"])
for name, rows in {"loans": past, "applicants": new, "changed": in_other_units}.items():
    rows.to_csv(f"{name}.csv", index=False)

run = workbench.search(
    past,
    "loan",
    positive="bad",
    cost={"fn": 5, "fp": 1},
    monotone={"income": "-", "monthly_income": "-", "amount": "+", "late_payments": "+"},
    max_columns=5,
    drop=["sex", "age"],
    slice_by=["sex", "age"],
    time=seconds,
)
print(f"The model uses {', '.join(run.summary['column_selection']['columns'])}.")
print(f"It should save {run.summary['costs']['saving']:.2f} an applicant, and costs {run.evaluate(new):.2f}.")
print(run.predict(new.head(), reasons=2).round(2).to_string())
print(run.evaluate(new, by=["sex", "age"]).iloc[:, :7].round(2).to_string())
print("Drifted:", ", ".join(run.drift(in_other_units).query("drifted")["column"]))
print(f"The report is {run.folder / 'report.html'}")
