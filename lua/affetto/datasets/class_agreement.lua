--- Inter-rater agreement on a categorical target: Krippendorff's alpha for nominal data.
local AnnotationMatrix = require("affetto.datasets.annotation_matrix")
local array = require("affetto.data.array")
local core = require("affetto.core")
local list = require("affetto.util.list")
local metrics = require("affetto.targets.metrics")

local class_agreement = {}

local BOOTSTRAP = { resamples = 2000, seed = 1 }

--- Each score has `alpha` and `agreement`, with `_low` and `_high` from a bootstrap over tracks.
---@class affetto.ClassAgreement
---@field track_count integer of those with two or more raters
---@field overall affetto.Score `agreement` is the fraction of pairs of raters that chose the same class
---@field by_class affetto.Score[] of each class against the others; `agreement` is the chance that another rater chose it too

--- Nil if no track has two raters. A rater's repeated votes for a track count as one, split among
--- their classes.
---@param dataset affetto.Dataset
---@return affetto.ClassAgreement?
function class_agreement.compute(dataset)
  local annotations = AnnotationMatrix.new(dataset, list.range(#dataset.tracks))
  local counts, means, squared_deviations =
    core.compute_group_statistics(annotations.row_units, annotations.unit_count, annotations.values)
  local votes = counts * means
  local squares = squared_deviations + votes * means
  local pairable = votes:sum(2):greater(1.5):find()
  if #pairable == 0 then
    return nil
  end
  votes, squares = votes:take(pairable), squares:take(pairable)
  local rater_counts = votes:sum(2):reshape(#votes, 1)
  -- By draw and class: the margins and the diagonal of the coincidence matrix.
  local sums = core.resample_sums(
    array.concat({ votes, (votes ^ 2 - squares) / (rater_counts - 1) }),
    BOOTSTRAP
  )
  local margins = sums:slice(nil, { 1, votes:cols() })
  local matches = sums:slice(nil, { votes:cols() + 1, -1 })
  local totals = margins:sum(2):reshape(#margins, 1)
  local observed_disagreement = margins - matches
  local expected_disagreement = margins * (totals - margins) / (totals - 1)

  local function make_score(alpha_draws, agreement_draws)
    local score = {}
    metrics.set_from_draws(score, "alpha", alpha_draws)
    metrics.set_from_draws(score, "agreement", agreement_draws)
    return score
  end
  local class_alphas = 1 - observed_disagreement / expected_disagreement
  local class_agreements = matches / margins
  return {
    track_count = #pairable,
    overall = make_score(
      1 - observed_disagreement:sum(2) / expected_disagreement:sum(2),
      matches:sum(2) / totals:flatten()
    ),
    by_class = list.map(dataset.ratings, function(_, class)
      return make_score(class_alphas:column(class), class_agreements:column(class))
    end),
  }
end

return class_agreement
