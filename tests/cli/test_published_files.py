"""Real files, as their publishers give them."""

import numpy as np
import pytest
from places import DATA
from sample_tables import read_path

PUBLISHED = DATA / "as_published"


@pytest.mark.skipif(not PUBLISHED.is_dir(), reason="the published files are not in the project")
class TestPublishedFiles:
    def test_air_quality(self):
        options = {"missing": ["-200"], "on_missing": "skip"}
        data = read_path(PUBLISHED / "AirQualityUCI.csv", "CO(GT)", **options)
        assert (data.X.shape, data.y[0], data.times[0]) == ((9357, 12), 2.6, "2004-03-10T18:00:00")
        assert np.nanmin(data.y) > 0

    def test_brent(self):
        data = read_path(PUBLISHED / "Europe_Brent_Spot_Price_FOB_Daily.csv", "2")
        assert (len(data.y), data.y[0], data.times[0]) == (8195, 18.63, "1987-05-20")

    def test_sulphur_recovery(self):
        data = read_path(PUBLISHED / "SRU_data.txt", "7")
        assert (data.X.shape[1], data.X[0, 0]) == (6, 0.66311319)

    def test_well_log(self):
        assert len(read_path(PUBLISHED / "well_log.txt", "1").y) == 4050

    def test_beijing(self):
        with pytest.raises(ValueError, match=r"line 2, column 6 .*--on-missing skip"):
            read_path(PUBLISHED / "beijing_pm25_head.csv", "pm2.5")
        data = read_path(PUBLISHED / "beijing_pm25_head.csv", "pm2.5", on_missing="skip")
        assert data.left_out == {"No": "row number", "cbwd": "text"}

    def test_istanbul(self):
        pytest.importorskip("openpyxl")
        assert read_path(PUBLISHED / "data_akbilgic.xlsx", "SP").X.shape == (536, 8)
        with pytest.raises(ValueError, match="columns 2 and 3 are each named 'ISE'"):
            read_path(PUBLISHED / "data_akbilgic.xlsx", "ISE")
