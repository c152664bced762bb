data {
  int P; int E; int N; int S; int centred;
  vector[S] red; vector[S] next_red; array[E] int who; array[E] int state; matrix[E, 3] counts;
}
parameters {
  real mu_log_alpha; real mu_log_beta; real mu_log_eta;
  real<lower=0> sigma_log_alpha; real<lower=0> sigma_log_beta; real<lower=0> sigma_log_eta;
  vector<offset=mu_log_alpha, multiplier=sigma_log_alpha>[P] log_alpha;
  vector<offset=(centred ? 0.0 : mu_log_beta), multiplier=(centred ? 1.0 : sigma_log_beta)>[P] log_beta;
  vector<offset=(centred ? 0.0 : mu_log_eta), multiplier=(centred ? 1.0 : sigma_log_eta)>[P] log_eta;
}
transformed parameters {
  vector[P] alpha = exp(log_alpha);
  vector[P] beta = exp(log_beta);
  vector[P] eta = exp(log_eta);
}
model {
  [mu_log_alpha, mu_log_beta, mu_log_eta] ~ normal([-4, -1, 3], 1.5);
  [sigma_log_alpha, sigma_log_beta, sigma_log_eta] ~ std_normal();
  log_alpha ~ normal(mu_log_alpha, sigma_log_alpha);
  log_beta ~ normal(mu_log_beta, sigma_log_beta);
  log_eta ~ normal(mu_log_eta, sigma_log_eta);
  // The induction runs over all participants at once.
  array[S] vector[P] opening;
  array[N + 1] vector[P] value = rep_array(rep_vector(0, P), N + 1);
  for (back in 1:N) {
    int i = N - back;
    real hazard = i == 0 ? 0 : 1.0 / back;
    vector[P] cost = (1 - hazard) * alpha + hazard * beta;
    for (u in 1:(i + 1)) {
      int s = (i * (i + 1)) %/% 2 + u;
      opening[s] = cost + ((1 - hazard) * next_red[s]) * value[u + 1] + ((1 - hazard) * (1 - next_red[s])) * value[u];
      value[u] = fmin(opening[s], fmin(red[s], 1 - red[s]));
    }
  }
  vector[E] loss_open;
  for (e in 1:E) loss_open[e] = opening[state[e], who[e]];
  vector[E] blue = -eta[who] .* red[state];
  vector[E] other = -eta[who] - blue;
  vector[E] open = -eta[who] .* loss_open;
  target += dot_product(counts[:, 1], blue) + dot_product(counts[:, 2], other) + dot_product(counts[:, 3], open)
            - dot_product(counts * rep_vector(1, 3), log_sum_exp(log_sum_exp(blue, other), open));
}
