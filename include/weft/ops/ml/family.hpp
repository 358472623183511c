// The ml family: linear models, support vector machines, and what prepares their features.
#pragma once

#include <weft/ops/ml/categories.hpp>
#include <weft/ops/ml/linear.hpp>
#include <weft/ops/ml/ngrams.hpp>
#include <weft/ops/ml/preprocessing.hpp>
#include <weft/ops/ml/svm.hpp>

namespace weft::detail {

inline constexpr Operator ml_family[] = {
    with_reference(find_keys_contract, reference::find_keys),
    with_reference(one_hot_encoder_contract, reference::one_hot_encoder),
    with_reference(tf_idf_contract, reference::tf_idf),
    with_reference(post_transform_contract, reference::post_transform),
    with_reference(count_wins_contract, reference::count_wins),
    with_reference(couple_pairs_contract, reference::couple_pairs),
    {&rows_view},
    {&scaler_contract},
    {&normalizer_contract},
    {&binarizer_contract},
    {&imputer_contract},
    {&feature_extractor_contract},
    {&feature_vectorizer_contract},
    {&label_encoder_contract},
    {&linear_regressor_contract},
    {&linear_classifier_contract},
    {&svm_regressor_contract},
    {&svm_classifier_contract},
};

}  // namespace weft::detail
