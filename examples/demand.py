"""Stocking for demand: quantiles of counts, in time order. The sales are made up."""

import argparse

import numpy as np
import pandas as pd

import workbench

MARGIN, WASTE = 9, 1  # what one loaf too few costs, and one too many

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--time", type=float, default=30)
seconds = parser.parse_args().time

random, days = np.random.default_rng(0), pd.date_range("2022-01-01", "2024-12-31")
sales = pd.MultiIndex.from_product([days, ["harbour", "market", "station", "village"]], names=["day", "shop"])
sales = sales.to_frame(index=False).assign(is_on_offer=random.random(len(sales)) < 0.2)
season = np.sin(2 * np.pi * sales["day"].dt.dayofyear / 365)
sales["temperature"] = (12 + 9 * season + random.normal(0, 3, len(sales))).round(1)
usual = sales["shop"].map({"harbour": 40, "market": 90, "station": 140, "village": 25})
usual *= np.exp(0.4 * sales["is_on_offer"] + 0.3 * (sales["day"].dt.dayofweek > 4) - 0.015 * sales["temperature"])
sales["loaves"] = random.poisson(usual * random.gamma(20, 1 / 20, len(sales)))

past, later = sales[sales["day"] < "2024-07-01"], sales[sales["day"] >= "2024-07-01"]
past.to_csv("sales.csv", index=False)
later.to_csv("later.csv", index=False)

level = MARGIN / (MARGIN + WASTE)  # the stock at which one more loaf just pays for itself
run = workbench.search(past, "loaves", quantiles=[0.5, level], order_by="day", time=seconds)
for name, stock in np.ceil(run.predict(later)).items():
    spare = stock - later["loaves"]
    cost = np.where(spare < 0, -MARGIN * spare, WASTE * spare).mean()
    print(f"Stocking {name} is enough on {(spare >= 0).mean():.0%} of days, and costs {cost:.1f} a shop and day.")
print(f"The report is {run.folder / 'report.html'}")
