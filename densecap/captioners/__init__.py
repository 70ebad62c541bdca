"""Turning segments into sentences."""

from densecap.captioners.lstm import TrainableCaptioner
from densecap.captioners.lstm_t import LstmT
from densecap.captioners.vit_lstm import LstmLstm, VitLstm

ARCHITECTURES: dict[str, type[TrainableCaptioner]] = {
    model.architecture: model for model in (LstmT, VitLstm, LstmLstm)
}
