"""Two served agents bargain, through the stock client. Start the buyer and the seller first:

negotiate serve agents=script serve.port=8001 'serve.scenario={item: bike, list_price: 400, buyer_target: 280, buyer_limit: 380}'
negotiate serve agents=script side=seller 'serve.scenario={item: bike, list_price: 400, seller_limit: 300}'
python two_agents.py http://127.0.0.1:8001/v1 http://127.0.0.1:8000/v1
"""  # noqa: E501

import sys
from itertools import cycle

from openai import OpenAI

clients = [OpenAI(base_url=url, api_key="none") for url in sys.argv[1:]]
histories = [[], []]

for side in cycle((0, 1)):
    answer = clients[side].chat.completions.create(model="script", messages=histories[side])
    message = answer.choices[0].message
    print(("Buyer:", "Seller:")[side], message.content)
    for other, history in enumerate(histories):
        history.append(
            {"role": "assistant" if other == side else "user", "content": message.content, "act": message.act}
        )
    if answer.deal["status"] != "open":
        break
print(answer.deal)
