"""A small case of our own, and the values that pycocoevalcap gives it as the reference engine."""

from densecap.events import Event

PREDICTIONS = {
    "bakery": [
        Event(0, 22, "A woman is kneading the dough on a large wooden table.", 0.9),
        Event(18, 41, "She puts two loaves into the oven and closes its door.", 0.7),
        Event(40, 60, "The lady can't stop smiling at the camera.", 0.4),
        Event(70, 75, "A logo appears.", 0.2),
    ],
    "harbour": [
        Event(31, 58, "Several men begin to unload the boat's 1,200 fish!", 0.6),
        Event(2, 30, "A small boat is sailing into the harbour.", 0.8),
    ],
    "garage": [
        Event(0, 45, "A guy in a T-shirt repairs an automobile (a red one).", 0.5),
        Event(5, 20, "A man is speaking in front of a car.", 0.95),
    ],
    "park": [Event(0, 12, "Kids run after a dog, then the children sit by a café.", 0.3)],
}
REFERENCES = [
    {
        "bakery": [
            Event(0, 20, "A baker kneads dough on a big wooden table."),
            Event(20, 42, "She puts two loaves into the oven."),
            Event(42, 60, "The woman smiles at the camera and cannot stop."),
        ],
        "harbour": [
            Event(0, 29, "A small boat sails into the harbour at dawn."),
            Event(29, 60, "A number of men start unloading fish from the boat."),
        ],
        "garage": [
            Event(4, 19, "A man talks before a red car."),
            Event(19, 50, "He repairs the car, wearing a T-shirt."),
        ],
        "park": [
            Event(0, 7, "Children are running after a dog."),
            Event(7, 13, "The kids sit down next to a café."),
        ],
    },
    {
        "bakery": [
            Event(0, 55, "A woman makes bread and puts it into the oven."),
            Event(3, 21, "A woman is kneading the dough with both hands."),
        ],
        "harbour": [Event(25, 59, "Fishermen unload the boat's catch: about 1,200 fish.")],
        "garage": [Event(0, 48, "Mr. Lee, a mechanic, is fixing a red automobile.")],
    },
]

# In the order of a report: BLEU 1 to 4, METEOR, ROUGE-L, CIDEr, and then recall, precision and F1.
_BLEU = 0.3313346323, 0.2429780299, 0.1592165133, 0.1004987269
_AFTER_METEOR = 0.3223654735, 1.2258454812, 0.7395833333, 0.65625, 0.6954291045
KNOWN_VALUES = [
    ({"protocol": "2018"}, [*_BLEU, 0.2355395401, *_AFTER_METEOR]),
    ({"protocol": "2021"}, [*_BLEU, 0.2485242803, *_AFTER_METEOR]),
    ({"protocol": "soda"}, [0.1721553366]),
    ({"protocol": "soda", "soda_references": "merge"}, [0.1939612715]),
    ({"protocol": "soda", "soda_references": "best"}, [0.2141976792]),
    (
        {"protocol": "paragraph"},
        [
            0.6428571428,
            0.4991063442,
            0.3963772586,
            0.3049638932,
            0.3690376874,
            0.463395991,
            1.2744081333,
        ],
    ),
    (
        {"protocol": "clips"},
        [
            0.6363636363,
            0.4885042104,
            0.375700151,
            0.2853372888,
            0.3770967135,
            0.5602109151,
            1.1953977392,
        ],
    ),
]
