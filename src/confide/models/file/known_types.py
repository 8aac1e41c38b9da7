"""The fixed lists: which types and functions a model file may name, and which types hold training rows.

Before adding a class, read its prediction code for three things, and give it an adapter that checks them:
compiled code that indexes by its attributes, a method looked up by a stored name, and any use of files.
"""


def _names(names_in_module: dict[str, str]) -> frozenset[str]:
    return frozenset(
        f"{module}.{name}" for module, names in names_in_module.items() for name in names.split()
    )


# Any plain class that these define may be stored. They compute and no more: none of them opens a file.
OWN_MODULES = (
    "confide.ensembles.",
    "confide.models.file.adapters.sklearn_trees.",
    "confide.models.table_model.",
    "confide.tables.encoding.",
    "confide.tables.precision.",
    "confide.tables.preprocessing.",
    "confide.tables.schema.",
    "confide.trees.",
)

CLASSES = _names(
    {
        "builtins": "bytes frozenset range set slice",
        "collections": "OrderedDict defaultdict",
        "datetime": "date datetime",
        "decimal": "Decimal",
        "functools": "partial",
        "numpy.ma": "MaskedArray",
        "numpy.random": "Generator RandomState",
        "pandas": "Index Interval Timestamp",
        "scipy.sparse": "csc_array csc_matrix csr_array csr_matrix",
        "sklearn._loss.loss": "ExponentialLoss HalfBinomialLoss HalfMultinomialLoss",
        "sklearn.calibration": """CalibratedClassifierCV _CalibratedClassifier _SigmoidCalibration
            _TemperatureScaling""",
        "sklearn.cluster": "HDBSCAN KMeans MiniBatchKMeans",
        "sklearn.compose": "ColumnTransformer make_column_selector",
        "sklearn.covariance": "EmpiricalCovariance LedoitWolf MinCovDet OAS",
        "sklearn.decomposition": "FactorAnalysis FastICA IncrementalPCA KernelPCA PCA TruncatedSVD",
        "sklearn.discriminant_analysis": "LinearDiscriminantAnalysis QuadraticDiscriminantAnalysis",
        "sklearn.dummy": "DummyClassifier",
        "sklearn.ensemble": """AdaBoostClassifier BaggingClassifier ExtraTreesClassifier
            GradientBoostingClassifier HistGradientBoostingClassifier IsolationForest RandomForestClassifier
            RandomTreesEmbedding StackingClassifier VotingClassifier""",
        "sklearn.ensemble._hist_gradient_boosting.binning": "_BinMapper",
        "sklearn.ensemble._hist_gradient_boosting.predictor": "TreePredictor",
        "sklearn.feature_selection": """GenericUnivariateSelect RFE RFECV SelectFdr SelectFpr SelectFromModel
            SelectFwe SelectKBest SelectPercentile SequentialFeatureSelector VarianceThreshold""",
        "sklearn.frozen": "FrozenEstimator",
        "sklearn.gaussian_process": "GaussianProcessClassifier",
        "sklearn.gaussian_process._gpc": "_BinaryGaussianProcessClassifierLaplace",
        "sklearn.gaussian_process.kernels": "ConstantKernel DotProduct Matern Product RBF Sum WhiteKernel",
        "sklearn.impute": "KNNImputer MissingIndicator SimpleImputer",
        "sklearn.isotonic": "IsotonicRegression",
        "sklearn.kernel_approximation": "Nystroem RBFSampler",
        "sklearn.linear_model": """LinearRegression LogisticRegression LogisticRegressionCV Perceptron
            RidgeClassifier RidgeClassifierCV SGDClassifier""",
        "sklearn.linear_model._sgd_fast": "Hinge ModifiedHuber SquaredHinge",
        "sklearn._loss._loss": "CyHalfBinomialLoss",
        "sklearn.metrics._dist_metrics": """BrayCurtisDistance64 CanberraDistance64 ChebyshevDistance64
            EuclideanDistance64 HammingDistance64 MahalanobisDistance64 ManhattanDistance64
            MinkowskiDistance64 SEuclideanDistance64""",
        "sklearn.metrics._scorer": "_CurveScorer _PassthroughScorer _Scorer",
        "sklearn.mixture": "GaussianMixture",
        "sklearn.model_selection": """FixedThresholdClassifier GridSearchCV GroupKFold KFold
            RandomizedSearchCV StratifiedGroupKFold StratifiedKFold TimeSeriesSplit
            TunedThresholdClassifierCV""",
        "sklearn.multiclass": "OneVsOneClassifier OneVsRestClassifier _ConstantPredictor",
        "sklearn.naive_bayes": "BernoulliNB CategoricalNB ComplementNB GaussianNB MultinomialNB",
        "sklearn.neighbors": """BallTree KDTree KNeighborsClassifier KernelDensity LocalOutlierFactor
            NearestCentroid NearestNeighbors RadiusNeighborsClassifier""",
        "sklearn.neural_network": "MLPClassifier",
        "sklearn.neural_network._stochastic_optimizers": "AdamOptimizer SGDOptimizer",
        "sklearn.pipeline": "FeatureUnion Pipeline",
        "sklearn.preprocessing": """Binarizer FunctionTransformer KBinsDiscretizer KernelCenterer
            LabelBinarizer LabelEncoder MaxAbsScaler MinMaxScaler Normalizer OneHotEncoder OrdinalEncoder
            PolynomialFeatures PowerTransformer QuantileTransformer RobustScaler StandardScaler
            TargetEncoder""",
        "sklearn.random_projection": "GaussianRandomProjection SparseRandomProjection",
        "sklearn.semi_supervised": "LabelPropagation LabelSpreading SelfTrainingClassifier",
        "sklearn.svm": "LinearSVC NuSVC OneClassSVM SVC",
        "sklearn.tree": "DecisionTreeClassifier DecisionTreeRegressor ExtraTreeClassifier ExtraTreeRegressor",
        "sklearn.tree._tree": "Tree",
        "sklearn.utils": "Bunch",
        "pyod.models": """abod.ABOD cblof.CBLOF cd.CD cof.COF copod.COPOD ecod.ECOD gmm.GMM hbos.HBOS
            hdbscan.HDBSCAN iforest.IForest inne.INNE kde.KDE knn.KNN kpca.KPCA kpca.PyODKernelPCA loda.LODA
            lof.LOF lscp.LSCP mad.MAD mcd.MCD ocsvm.OCSVM pca.PCA qmcd.QMCD rod.ROD sampling.Sampling""",
        "xgboost": "Booster XGBClassifier XGBRFClassifier",
        "lightgbm": "Booster LGBMClassifier",
    }
)

# Types and functions that may stand as values, as in `dtype=np.float32` or `score_func=f_classif`.
CALLABLES = _names(
    {
        "builtins": "bool float int object str",
        "numpy": """absolute arcsinh bool exp expm1 float16 float32 float64 int8 int16 int32 int64 log log10
            log1p log2 nan_to_num number sign sqrt square tanh uint8""",
        "sklearn.feature_selection": "chi2 f_classif mutual_info_classif",
        "sklearn.metrics": """accuracy_score average_precision_score balanced_accuracy_score brier_score_loss
            f1_score log_loss matthews_corrcoef precision_score recall_score roc_auc_score""",
        "sklearn.utils": "check_array",
        "confide.metrics": "accuracy mcc",
    }
)

# The attribute in which a fitted object keeps training rows, all or some, perhaps rescaled.
TRAINING_ROWS = {
    name: attribute
    for attribute, names in {
        "_fit_X": """sklearn.impute.KNNImputer sklearn.neighbors.KNeighborsClassifier
            sklearn.neighbors.LocalOutlierFactor sklearn.neighbors.NearestNeighbors
            sklearn.neighbors.RadiusNeighborsClassifier""",
        "support_vectors_": "sklearn.svm.NuSVC sklearn.svm.OneClassSVM sklearn.svm.SVC",
        "tree_": "sklearn.neighbors.KernelDensity",
        "X_": "sklearn.semi_supervised.LabelPropagation sklearn.semi_supervised.LabelSpreading",
        "X_fit_": "sklearn.decomposition.KernelPCA pyod.models.kpca.PyODKernelPCA",
        "X_train": "pyod.models.copod.COPOD pyod.models.ecod.ECOD",
        "X_train_": """pyod.models.abod.ABOD
            sklearn.gaussian_process._gpc._BinaryGaussianProcessClassifierLaplace""",
        "X_train_norm_": "pyod.models.lscp.LSCP",
        "components_": "sklearn.kernel_approximation.Nystroem",
        "subset": "pyod.models.sampling.Sampling",
        "_centroids": "pyod.models.inne.INNE",
        "_fitted_data": "pyod.models.qmcd.QMCD",
        "low": "confide.trees.boxes.BoxForest",  # the box around a lone row is that row
        "_raw_data": "sklearn.cluster.HDBSCAN",
    }.items()
    for name in names.split()
}
