data {
  int P; int E; int N; int S; int centred;
  vector[S] red; vector[S] next_red; array[E] int who; array[E] int state; matrix[E, 3] counts;
}
transformed data {
  vector[3] centre = [-4, -1, 3]';
  real atypical_width = 2.1;
}
parameters {
  real m_log_alpha; real<lower=0> s_log_alpha; vector[P] z_log_alpha;
  real m_log_beta; real<lower=0> s_log_beta; vector[P] z_log_beta;
  real m_log_eta; real<lower=0> s_log_eta; vector[P] z_log_eta;
}
transformed parameters {
  real mu_log_alpha = centre[1] + 1.5 * m_log_alpha;
  real mu_log_beta = centre[2] + 1.5 * m_log_beta;
  real mu_log_eta = centre[3] + 1.5 * m_log_eta;
  real sigma_log_alpha = s_log_alpha;
  real sigma_log_beta = s_log_beta;
  real sigma_log_eta = s_log_eta;
  vector[P] log_alpha = mu_log_alpha + sigma_log_alpha * z_log_alpha;
  vector[P] log_beta = centred ? centre[2] + z_log_beta : mu_log_beta + sigma_log_beta * z_log_beta;
  vector[P] log_eta = centred ? centre[3] + z_log_eta : mu_log_eta + sigma_log_eta * z_log_eta;
}
model {
  [m_log_alpha, m_log_beta, m_log_eta, s_log_alpha, s_log_beta, s_log_eta] ~ std_normal();
  vector[P] typical = square(z_log_alpha) + square((log_beta - mu_log_beta) / sigma_log_beta)
                      + square((log_eta - mu_log_eta) / sigma_log_eta);
  vector[P] atypical = square(log_alpha - centre[1]) + square(log_beta - centre[2]) + square(log_eta - centre[3]);
  target += log_sum_exp(log(0.95 / (sigma_log_alpha * sigma_log_beta * sigma_log_eta)) - typical / 2,
                        log(0.05 / atypical_width^3) - atypical / (2 * atypical_width^2));
  target += P * log(sigma_log_alpha * (centred ? 1.0 : sigma_log_beta * sigma_log_eta));
  vector[P] alpha = exp(log_alpha);
  vector[P] beta = exp(log_beta);
  vector[P] eta = exp(log_eta);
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
