"""Firms that face a logit demand, and the prices that they charge if they compete and if they collude."""

from dataclasses import dataclass

import numpy as np

from gpu_core.validation import Array

TOLERANCE = 1e-14  # of a price, or of the logarithm of a share
HARDLY_ANY_BUY = 20  # times mu above what a product is worth


@dataclass(frozen=True)
class LogitMarket:
    """Each firm sells one product. A buyer takes the one that is worth most, up to noise of size `mu`, or none."""

    qualities: Array  # [firm], as is the next
    costs: Array
    outside: float  # what buying nothing is worth
    mu: float

    def demand(self, prices: Array) -> Array:
        """Return each firm's share of the market. Both arrays are [..., firm]."""
        from scipy.special import softmax

        buying_nothing = np.full((*prices.shape[:-1], 1), self.outside)
        utilities = np.concatenate([self.qualities - prices, buying_nothing], axis=-1)
        return softmax(utilities / self.mu, axis=-1)[..., :-1]

    def profits(self, prices: Array) -> Array:
        """Return each firm's profit. Both arrays are [..., firm]."""
        return (prices - self.costs) * self.demand(prices)

    def nash_prices(self) -> Array:
        """Return the prices from which no firm gains by moving alone."""
        return self._common_price(1) if self._has_equal_firms else self._unequal_nash_prices()

    def monopoly_prices(self) -> Array:
        """Return the prices that maximise the sum of the firms' profits."""
        return self._common_price(len(self.costs)) if self._has_equal_firms else self._unequal_monopoly_prices()

    @property
    def _has_equal_firms(self) -> bool:
        return len(set(self.qualities)) == 1 and len(set(self.costs)) == 1

    @property
    def _surpluses(self) -> Array:
        """What each product is worth beyond its cost and the outside option, in units of mu."""
        return (self.qualities - self.costs - self.outside) / self.mu

    def _common_price(self, owned: int) -> Array:
        """Return the price, charged by all, from which an owner of so many of the firms gains nothing by moving."""
        from scipy.optimize import brentq

        firms = len(self.costs)
        cost = float(self.costs[0])

        def gain_from_raising(price: float) -> float:
            return self.mu - (price - cost) * (1 - owned * self.demand(np.full(firms, price))[0])

        too_high = max(cost, self.qualities[0] - self.outside) + HARDLY_ANY_BUY * self.mu
        return np.full(firms, brentq(gain_from_raising, cost, too_high, xtol=TOLERANCE))

    def _unequal_monopoly_prices(self) -> Array:
        """A monopolist adds one markup to every cost: mu × (1 + w), where w + ln w = ln Σ e^surplus − 1."""
        from scipy.special import logsumexp, wrightomega

        return self.costs + self.mu * (1 + wrightomega(logsumexp(self._surpluses) - 1))

    def _unequal_nash_prices(self) -> Array:
        """A firm's markup is mu / (1 − its share), and its share follows from the share that buys nothing.

        So there is one unknown, and one value of it at which the shares sum to 1.
        """
        from scipy.optimize import brentq
        from scipy.special import expit

        def log_odds(log_outside_share: float) -> Array:
            return np.array([_log_odds_of_share(surplus + log_outside_share) for surplus in self._surpluses])

        def excess(log_outside_share: float) -> float:
            *others, largest = np.sort(log_odds(log_outside_share))
            # The largest share may round to 1, so it is what that leaves that is compared.
            return float(np.exp(log_outside_share) + expit(others).sum() - expit(-largest))

        too_low = -max(self._surpluses.max(), 0) - HARDLY_ANY_BUY
        log_outside_share = brentq(excess, too_low, 0, xtol=TOLERANCE, maxiter=1000)
        return self.costs + self.mu * (1 + np.exp(log_odds(log_outside_share)))


def _log_odds_of_share(appeal: float) -> float:
    """Return ln(s / (1 − s)) for the share s of a firm at its best price, where ln s + 1 / (1 − s) is `appeal`."""
    from scipy.optimize import brentq
    from scipy.special import log_expit

    def excess(log_odds: float) -> float:
        return float(log_expit(log_odds) + 1 + np.exp(log_odds) - appeal)

    return float(brentq(excess, min(appeal, 0) - 3, np.log(max(appeal, 0) + 2), xtol=TOLERANCE, maxiter=1000))
