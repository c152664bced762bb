data {
  int P; int E; int centred;
  array[E] int who; vector[E] x; array[E] int n; array[E] int k;
}
parameters {
  real mu_gamma; real<lower=0, upper=30> sigma_gamma; real<lower=0, upper=1> phi; real<lower=0.1> lambda;
  vector<lower=0, upper=(centred ? positive_infinity() : 1)>[P] raw;
  vector[P] shifted;
}
transformed parameters {
  real a = phi * lambda;
  real b = (1 - phi) * lambda;
  real spread = centred ? 1.0 : sqrt(1 / a^2 + 1 / a + 1 / b^2 + 1 / b);
  vector[P] gamma = centred ? raw : mu_gamma - sigma_gamma * inv_Phi(raw * Phi(mu_gamma / sigma_gamma));
  vector[P] log_gamma = log(gamma);
  vector[P] logit_p0 = centred ? shifted : log(a / b) + spread * shifted;
}
model {
  mu_gamma ~ normal(1, 1);
  lambda ~ pareto(0.1, 1.5);
  if (centred) target += normal_lupdf(raw | mu_gamma, sigma_gamma) - P * std_normal_lcdf(mu_gamma / sigma_gamma);
  target += a * sum(logit_p0) - lambda * sum(log1p_exp(logit_p0)) + P * (log(spread) - lbeta(a, b));
  vector[P] intercept = (1 - gamma) .* logit_p0;
  k ~ binomial_logit(n, gamma[who] .* x + intercept[who]);
}
